"""What the statistical analyses share: settings, response, result and posterior draws."""
