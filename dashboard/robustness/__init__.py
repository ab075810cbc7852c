"""How large a change does it take to fool this model?"""
