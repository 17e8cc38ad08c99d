"""What the names of relations mean to the export and to the models."""

PARENT = "child_of"
MEANS = "means"
UPWARD = (PARENT, MEANS, "isa", "is_a", "classified_as", "member_of")
SAME = ("maps_to", "mapped_to", "mapped_from", "equivalent_to", "same_as")
WALKED = (*UPWARD, *SAME)  # any other relation leads across, as from a drug to a disease
HIGHEST = 6  # upward steps from a code, or from one of its ancestors
