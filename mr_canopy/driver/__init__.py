"""One function a command. Each chains passes, and says what comes of them."""
