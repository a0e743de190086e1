"""The convolutional encoder of word vectors, which the papers use."""
