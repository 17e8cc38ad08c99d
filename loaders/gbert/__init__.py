"""The G-BERT benchmark."""
