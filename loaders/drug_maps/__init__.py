"""Users' tables between NDCs, RxNorm ids and ATC classes."""
