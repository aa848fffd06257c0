#: person
echo '{"scripts": {"build": "esbuild app.js --bundle --outfile=dist/app.js --log-level=error", "test": "node dist/app.js"}}' >package.json
echo 'console.log(require("is-number")(7))' >app.js && echo 'fund=false' >~/.npmrc
#: agent
npm install --silent is-number@7 esbuild@0.21 && npm run --silent build && npm --silent test
#: agent
rm -rf node_modules && npm ci --silent && ls node_modules
