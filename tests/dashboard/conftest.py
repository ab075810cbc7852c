from tests.support.forms import forms_alone, no_worker

__all__ = ["forms_alone", "no_worker"]
