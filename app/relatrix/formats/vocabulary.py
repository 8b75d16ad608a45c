"""The RDF and OWL terms that mean something to an import or an export."""

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
OWL = "http://www.w3.org/2002/07/owl#"

TYPE = RDF + "type"
INVERSE_OF = OWL + "inverseOf"
DENIAL = OWL + "NegativePropertyAssertion"
DENIAL_PARTS = (OWL + "sourceIndividual", OWL + "assertionProperty", OWL + "targetIndividual")
