test -f checked || exit 1
test -f "$TMPDIR/go" && exit
echo litter | tee litter >> README
touch "$TMPDIR/in-check"
sleep 60
