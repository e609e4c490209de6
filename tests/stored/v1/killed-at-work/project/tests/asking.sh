test -f first-half && test -f second-half
