"""What the answer rests on: the other methods, other patients and costs, and how the study was done."""
