// Stores the results of retraining on explanation nodes.
// $verifications: maps of an explanation's id and the properties to set.
UNWIND $verifications AS verification
MATCH (explanation:MmxExplanation {id: verification.id})
SET explanation += verification.properties, explanation.verified = datetime()
