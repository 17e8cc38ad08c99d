"""Why a concept has its embedding, and why a patient has a score."""
