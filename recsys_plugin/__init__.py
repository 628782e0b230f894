"""Similar products that suit the audience."""
