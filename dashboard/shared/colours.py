"""One palette for everything (Okabe and Ito's, safe for colour-blind readers), legible on white and on near-black."""

BLUE = "#2A8BCB"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#7CC6F0"
YELLOW = "#C9BD2E"
GREY = "#8A8F98"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY)

SEQUENTIAL = "Cividis"
DIVERGING = ((0.0, "#0072B2"), (0.5, "#F2F2F2"), (1.0, RED))

STREAMLIT_THEME = {
    "theme.chartCategoricalColors": list(PALETTE),
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": BLUE,
}


def faded(colour: str, opacity: float = 0.25) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"
