"""Which records or images are abnormal? A memory-augmented adversarial autoencoder (MemAAE) answers."""
