"""Can generated patches and distilled labels train a better model?"""
