"""What makes the frozen classes work: their fields, converters, constructors and reprs."""
