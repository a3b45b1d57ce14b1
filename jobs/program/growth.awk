# Bacteria in a flask: births slow down as it fills, and each hour's count is noisy.
# It stands for any program that reads an input file and writes a table.
{ value[$1] = $3 }

function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307179586 * rand()) }

END {
    srand(value["seed"])
    cells = 20
    print "hour count" > "counts.txt"
    for (hour = 1; hour <= 12; hour++) {
        cells *= exp(value["rate"] * (1 - cells / value["capacity"]) + 0.05 * normal())
        printf "%d %.17g\n", hour, cells * exp(0.1 * normal()) > "counts.txt"
    }
}
