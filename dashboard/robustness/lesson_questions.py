"""The titles of the robustness lessons, and the questions that end each."""

from dashboard.shared.questions import Question

PHOTOGRAPH = "Fool a photograph"
DISTANCE = "How far is the boundary?"
BRACKET = "Proof, estimate and attack"
DEFENCE = "Attack, defend, test again"
WEIBULL = "Why a Weibull curve?"
FAKER = "Spot the faker"

QUESTIONS = {
    PHOTOGRAPH: (
        Question(
            "Why does the attack do more harm than noise of the same size?",
            "Every pixel is pushed the way that hurts most",
            ("It changes the pixels by more", "It changes the model's weights"),
            "Thousands of tiny pushes in one direction add up, while random ones mostly cancel.",
        ),
        Question(
            "The model is 99% sure of an answer. What does that say about the photograph?",
            "Nothing certain: it may have been attacked",
            ("It has not been tampered with", "The answer is right 99 times in 100, whoever made it"),
            "Move the slider up, and the model becomes as sure of a wrong answer.",
        ),
    ),
    DISTANCE: (
        Question(
            "The lead is 6, the steepest slope is 20 and R is 0.8. What is the score?",
            "0.3",
            ("0.8", "3.3"),
            "6 / 20 is 0.3, which is less than R.",
        ),
        Question(
            "The score equals R. What have you learnt?",
            "The boundary is probably at least R away",
            ("The boundary is exactly R away", "No change can fool the model"),
            "CLEVER looked no further than R. Raise R to learn more.",
        ),
    ),
    BRACKET: (
        Question(
            "The proof gives 0.2, CLEVER 0.3 and the attack 0.5. Where is the smallest change that fools the model?",
            "Between 0.2 and 0.5",
            ("At 0.3", "Between 0.3 and 0.5"),
            "The proof and the attack are certain. CLEVER is an estimate, and can err either way.",
        ),
        Question(
            "An attack with changes of 0.1 fails. Is the model safe at 0.1?",
            "Unknown: a better attack may succeed",
            ("Yes, that is a proof", "No, it is certainly unsafe"),
            "Only a proof rules out every change.",
        ),
    ),
    DEFENCE: (
        Question(
            "Which points should a defended model be tested on?",
            "Those of a new attack, on the defended model",
            ("Those of the attack on the old model", "Those that it was retrained on"),
            "An attacker aims at the model that you use. Points aimed at another can only flatter it.",
        ),
        Question(
            "With both sliders at 0.25, what does the defence cost?",
            "Some accuracy when nobody attacks",
            ("Nothing", "Accuracy under attack"),
            "The model gives up the feature that was exact but easy to fake.",
        ),
    ),
    WEIBULL: (
        Question(
            "Why fit a curve, and not just take the steepest slope seen?",
            "A steeper one may lie between the samples",
            ("The curve is quicker to compute", "The curve turns the score into a proof"),
            "The curve's right end estimates the steepest slope, seen or not.",
        ),
        Question(
            "With 5 batches the K-S p-value is high. What follows?",
            "Little: so few values contradict hardly any curve",
            ("The score is exact", "The model is robust"),
            "A test with little data passes nearly anything. Look at the score's interval.",
        ),
    ),
    FAKER: (
        Question(
            "Why do zero gradients give the highest CLEVER score?",
            "With no slope, the lead seems never to fall",
            ("The model has no boundary", "The lead is very large"),
            "The score is the lead divided by the slope. The lead does fall, in jumps that gradients do not show.",
        ),
        Question(
            "CLEVER says 5, and an attack succeeds at 0.3. Which do you believe?",
            "The attack",
            ("CLEVER", "The mean of the two"),
            "The attack has an example in hand that fools the model.",
        ),
    ),
}
