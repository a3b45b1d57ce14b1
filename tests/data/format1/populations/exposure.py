import numpy as np


def model(theta):
    dose, clearance = theta
    return [dose / clearance, dose * np.exp(-clearance)]
