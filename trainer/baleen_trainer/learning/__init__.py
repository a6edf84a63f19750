"""From examples to a model: evidence, the mask, the classifier, thresholds and promotion."""
