// Returns the name of each constraint.
SHOW CONSTRAINTS YIELD name
RETURN name
