"""What a check asks of the reader. A preview asks the same."""

from core.data.needs import Needs

TO_CHECK = Needs(max_side=224, masks=False, one_numbering=True, every_file=True)
"""224 pixels is what most models see, so blur is judged there."""
