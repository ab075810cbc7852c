"""Named arrays: .npz, .npy, .mat and IDX files, and tensors in memory."""
