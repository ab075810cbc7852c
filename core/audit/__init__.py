"""One audit of one model. It calls the methods and grades what they return, and holds no maths of its own."""
