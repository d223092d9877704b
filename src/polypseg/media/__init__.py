"""Images, masks and video to arrays, and back."""
