"""One folder for each service: `door` for its workers, `client` for its API, `stand_in` to rehearse with."""
