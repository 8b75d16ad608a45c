"""The JSON contract, shared by the server and the client."""
