from .api import classify as classify, train_classifier as train_classifier
