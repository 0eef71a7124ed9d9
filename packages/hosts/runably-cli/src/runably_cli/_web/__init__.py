"""The page of `runably web`. It drives conversations over `/rpc`, like any other client."""
