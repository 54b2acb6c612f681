"""Where is the object? The paper's detection by the best window (§3)."""
