"""The audio codec: an adaptive MDCT, whose every number is range coded with the histogram that an ACE tree picks."""
