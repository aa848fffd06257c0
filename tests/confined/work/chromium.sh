#: person
echo '<p id=p></p><script>p.textContent = 6 * 7</script>' >page.html
#: agent
chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --user-data-dir="$(mktemp -d)" --screenshot=page.png --dump-dom "file://$PWD/page.html" | grep -o '>42<'
test -s page.png
