"""A reader with a calculator, who works through the numbers of a printed formula."""

import re

_NUMBER = r"-?\d+(?:\.\d+)?(?: \\times 10\^\{-?\d+\})?"


def value_of(latex):
    """For arithmetic on numbers alone."""
    text = re.sub(r"([\d.]+) \\times 10\^\{(-?\d+)\}", r"\1e\2", latex)
    for printed, typed in ((r"\left", ""), (r"\right", ""), (r"\cdot", "*"), (r"\min", "min"), ("}{", ")/(")):
        text = text.replace(printed, typed)
    text = text.replace(r"\frac", "").replace("^", "**").replace("{", "(").replace("}", ")")
    assert re.fullmatch(r"(?:[-+*/(),.\de ]|min)+", text), latex
    return eval(text)


def checked_result(formula):
    """The result of `… = numbers = result`, once it is seen to be what the numbers give, to its last digit."""
    *_, numbers, result = formula.split(" = ")
    assert re.fullmatch(_NUMBER, result), formula
    digits = max(2, len(re.sub(r"\D", "", result.split()[0]).strip("0")))
    assert float(f"{value_of(numbers):.{digits}g}") == value_of(result), formula
    return value_of(result)


def numbers_in(sentence):
    return [float(number) for number in re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?:e-?\d+)?", sentence)]
