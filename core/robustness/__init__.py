"""How large a change to an input does it take to fool a model? (CLEVER)"""
