"""Was that model built from my data?"""
