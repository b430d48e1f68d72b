"""The default encoders and their input sizes."""

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_ENCODER = "facebook/dinov2-small"

# In tokens. Short windows make masking cheap: only the window that contains the masked words is encoded again.
TEXT_WINDOW_SIZE = 128

# In pixels per side.
IMAGE_SIZE = 112
MIN_IMAGE_SIZE = 32
MAX_IMAGE_SIZE = 1024
