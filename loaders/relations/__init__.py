"""Users' own relations between codes and concepts."""
