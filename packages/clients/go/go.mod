module runably.invalid/runably

go 1.26
