"""Was that model built from my data or my model? (Dataset Inference)"""
