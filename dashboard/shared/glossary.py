"""The words of the field, each explained once: for the glossary in Lessons, and for tooltips."""

GLOSSARY = {
    "Adversarial example": "An input that was changed on purpose, a little, so that the model gets it wrong.",
    "Adversarial training": "Training on attacked inputs, so that the model learns to withstand changes of that size.",
    "Attack": "A search for a change that flips the answer. What it finds is certain, but a smaller one may exist.",
    "Autoencoder": "A network that squeezes an input into a few numbers, and rebuilds the input from them.",
    "Batch": "A group of points that are handled together. For CLEVER, each batch gives its steepest slope.",
    "Boundary": "The places where the model's answer changes from one class to another.",
    "CLEVER": "An estimate of the smallest change that flips the answer: the lead divided by the steepest slope "
    "nearby. It is no proof.",
    "False-alarm rate": "The share of normal items that are flagged by mistake.",
    "Gradient": "For each value of the input, how fast an output changes as that value does.",
    "Gradient masking": "Making a model's gradients useless, so that it looks safe to tests that follow them. "
    "It is no defence.",
    "K-S p-value": "The Kolmogorov-Smirnov test of a fitted curve. Above 0.05, the data do not contradict the curve.",
    "Lead": "How far the logit of the model's answer is ahead of another class's. At 0, the answer flips.",
    "Level": "One step of a pixel's brightness. There are 255 from black to white, and a few are too faint to see.",
    "Logit": "A network's raw score for a class. The class with the highest is its answer.",
    "Memory slot": "One normal pattern that the detector remembers. It rebuilds every input from a blend of them.",
    "Norm": "How the size of a change is measured. L1 adds up the changes to all values, L2 is the straight-line "
    "distance, and L∞ is the largest change to any one value.",
    "Out of fold": "Predicted by a model that was trained on the other examples, and so cannot know this one by heart.",
    "p-value": "How often luck alone would give evidence at least this strong. It is not the chance that a claim is "
    "false.",
    "Precision": "The share of flags that are right.",
    "Proof": "A size below which no change at all can flip the answer. It is certain, and often too cautious.",
    "Radius": "How far from the input CLEVER samples gradients. It knows nothing beyond, so no score is larger.",
    "Recall": "The share of known anomalies that are caught.",
    "Seal": "A record, made before training, of a random split into private and public data.",
    "Soft label": "A label that gives each class a share, in place of naming one.",
    "Student": "The model that is trained on the teachers' labels.",
    "Teacher": "A model whose answers serve as labels for another. Here it never saw the example that it labels.",
    "Teacher's weight": "The teacher's share of a mixed label. The rest goes to the label that the data gave.",
    "Temperature": "Above 1 it evens out a teacher's probabilities, and below 1 it sharpens them.",
    "Threshold": "The score above which an item is flagged.",
    "Weibull curve": "The law that the largest values of many batches follow, where those values have an upper limit. "
    "Its right end estimates that limit.",
}


def explained(*terms: str) -> str:
    """A tooltip."""
    return "  \n".join(f"**{term}:** {GLOSSARY[term]}" for term in terms)
