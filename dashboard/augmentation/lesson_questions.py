"""The titles of the augmentation lessons, and the questions that end each."""

from dashboard.shared.questions import Question

MIXING = "Temperature and mixing"
WRONG_LABELS = "What a wrong label does"

QUESTIONS = {
    MIXING: (
        Question(
            "The teacher's weight is 0.3, and it gives the labelled class nothing. What share does that class keep?",
            "0.7",
            ("0.3", "0"),
            "The given label keeps 1 − 0.3, so a fixed mix cannot overturn it.",
        ),
        Question(
            "What does a higher temperature do to the teacher's probabilities?",
            "It evens them out, in the same order",
            ("It changes which class leads", "It sharpens them"),
            "Raising each to the same power keeps their order.",
        ),
    ),
    WRONG_LABELS: (
        Question(
            "Why must a teacher never have seen the example that it judges?",
            "It could have learnt the wrong label by heart",
            ("To save time", "So that it agrees with the label"),
            "A network can memorise its training labels, and would then vouch for the wrong ones.",
        ),
        Question(
            "The teachers doubt a label. What should you do?",
            "Look at the example",
            ("Always change the label", "Always delete the example"),
            "It may be wrong, or only unusual. Doubt says where to look first.",
        ),
    ),
}
