"""The title of the anomaly lesson, and the questions that end it."""

from dashboard.shared.questions import Question

MEMORY = "What a memory adds"

QUESTIONS = {
    MEMORY: (
        Question(
            "Why does the plain autoencoder miss a point between two groups?",
            "It rebuilds that point well too",
            ("It was trained on that point", "It cannot rebuild any point"),
            "Its curve runs through the gaps, so the error there is small.",
        ),
        Question(
            "Why is a memory of one slot a poor detector?",
            "Normal points are rebuilt badly too, so the threshold is high",
            ("It flags every point", "It rebuilds every point exactly"),
            "The threshold is set to pass 99% of normal points, and then passes much else.",
        ),
    ),
}
