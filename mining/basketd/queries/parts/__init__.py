"""The steps that several questions share."""
