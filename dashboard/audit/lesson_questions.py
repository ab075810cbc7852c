"""The title of the lesson on audits, and the questions that end it."""

from dashboard.shared.questions import Question

NOISE = "Worse, or unlucky?"

QUESTIONS = {
    NOISE: (
        Question(
            "A new model gets 89 of 100 right, and the old one got 90. Is it worse?",
            "That cannot be told from so few",
            ("Yes: 89 is less than 90", "No: they are certainly equal"),
            "Two equally good models often differ by that much.",
        ),
        Question(
            "The audit finds no loss beyond noise. What does that show?",
            "Any loss is too small for this test set to see",
            ("The new model is at least as good", "The two give the same answers"),
            "A real loss of two points passes most test sets of 200 examples.",
        ),
    ),
}
