"""The answer: the advice, its alarms, and the figures that a committee reads first."""
