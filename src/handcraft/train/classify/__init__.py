"""Training classifiers: recipes, learners, validation and the choice between them."""
