"""Can better patches and labels train a better model?"""
