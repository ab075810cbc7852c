"""The title of the lesson on checking data, and the questions that end it."""

from dashboard.shared.questions import Question

FINDING = "Finding wrong labels"

QUESTIONS = {
    FINDING: (
        Question(
            "A prediction differs from the label, but is very unsure. Is the label listed?",
            "Seldom: unsure predictions are often wrong themselves",
            ("Always: the two disagree", "Never, whatever else is known"),
            "It takes a sure prediction, or many slips between those two classes, to outweigh a label.",
        ),
        Question(
            "Ten labels each have a 70% chance of being wrong. How many should you expect to be right?",
            "About three",
            ("None", "About seven"),
            "So look at each listed example before you change its label.",
        ),
    ),
}
