"""The titles of the ownership lessons, and the questions that end each."""

from dashboard.shared.questions import Question

WALKS = "Walks to the boundary"
FRAMING = "Framing an honest model"

QUESTIONS = {
    WALKS: (
        Question(
            "Why do private points lie further from the boundary of a model that trained on them?",
            "Training pushed the boundary away from them",
            ("They are easier points", "There are more of them"),
            "Both sets are drawn alike. Only training sets the private one apart.",
        ),
        Question(
            "The verdict is “inconclusive”. Is the model innocent?",
            "Unknown: a model that remembers little can pass",
            ("Yes", "No, it is guilty"),
            "With the widest votes, even the model that learnt from the private points passes.",
        ),
    ),
    FRAMING: (
        Question(
            "How can a model that saw neither set look guilty?",
            "The public set is harder for every model",
            ("The private set is too large", "The model is too accurate"),
            "The test sees only a gap between the sets, whatever caused it.",
        ),
        Question(
            "What rules out such framing?",
            "A random split, sealed before training",
            ("A smaller p-value", "More queries"),
            "More evidence only makes an unfair gap look surer. A random split leaves no gap but luck.",
        ),
    ),
}
