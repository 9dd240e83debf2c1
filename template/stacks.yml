# Each stack, written once. The answer's choices, rules, ignore lines, detection and CI follow from here.
# docs/architecture.md explains the fields.

python:
  title: Python
  manifests: [pyproject.toml, setup.py, setup.cfg, "requirements*.txt", Pipfile]
  locks: [uv.lock, poetry.lock, Pipfile.lock, "requirements*.txt"]
  sources: ["*.py"]
  ignore: [.venv/, "*.egg-info/", .coverage, .mypy_cache/, .pytest_cache/, .ruff_cache/, dist/]
  rules:
    edit_tests: [tests.py, "*/tests.py"]
    edit_test_setup: ["*conftest.py", "*pytest.ini", "*tox.ini", "*.coveragerc"]
    edit_release: ["*pyproject.toml", "*setup.cfg", "*.python-version"]
    not_publish: ["uv publish *", "poetry publish *", "hatch publish *", "flit publish *", "pdm publish *",
      "twine upload *"]
  default_test: python3 -m pytest
  tool:
    - {when: {pyproject.toml: '^\[tool\.uv\.workspace\]'}, run: uv run --all-packages}
    - {when: {uv.lock: ""}, run: uv run}
    - {when: {poetry.lock: ""}, run: poetry run}
    - {when: {Pipfile: ""}, run: pipenv run}
    - {run: python3 -m}
  test:
    # Without a lock file, only tox or nox knows what the tests need.
    - {when: {uv.lock poetry.lock Pipfile: '\bpytest\b'}, run: $tool pytest}
    - {when: {tox.ini setup.cfg: '^\[testenv\]'}, run: tox -e py}
    - {when: {tox.toml pyproject.toml: '^\[(tool\.tox\b|env_run_base)'}, run: tox -e py}
    - {when: {noxfile.py: '^def (?P<session>tests?)\('}, run: nox -s $session}
    - when: {pyproject.toml setup.cfg setup.py pytest.ini *requirements*.txt requirements/*.txt: '\bpytest\b'}
      run: $tool pytest
    - {when: {"**/conftest.py": ""}, run: $tool pytest}
    - {when: {manage.py: django, uv.lock poetry.lock Pipfile: ""}, run: $tool python manage.py test}
    - {when: {manage.py: django}, run: python3 manage.py test}
    # pytest also runs what was written for unittest, but a project that never names it may not have it.
    - {when: {"**/test_*.py **/*_test.py": '^(async )?def test|^(import|from) pytest'}, run: $tool pytest}
    - {when: {"tests/test*.py": unittest, tests/__init__.py: ""}, run: python3 -m unittest}
    - {when: {"tests/test*.py": unittest}, run: python3 -m unittest discover -s tests}
    - {when: {"test*.py": unittest}, run: python3 -m unittest}
    - {when: {"**/test_*.py **/*_test.py": ""}, run: $tool pytest}
  setup: |
    - name: Set up Python
      run: python3 -c 'import ensurepip' || { apt-get update -q && apt-get install -qy python3-venv; }
  module: python_packages

node:
  title: Node
  manifests: [package.json]
  locks: [pnpm-lock.yaml, yarn.lock, bun.lock, bun.lockb, package-lock.json]
  sources: ["*package.json"]
  ignore: [node_modules/, "!.opencode/node_modules/", .next/, coverage/, dist/]
  rules:
    edit_tests: ["*__tests__/*", test.js, "*.cy.*"]
    edit_test_setup: ["*__mocks__/*", "*__fixtures__/*", "*__snapshots__/*", "*jest.config.*", "*jest.setup.*",
      "*vitest.config.*", "*vitest.setup.*", "*playwright.config.*", "*cypress/*", "*cypress.config.*",
      "*setupTests.*"]
    edit_release: ["*package.json", "*.nvmrc", "*.releaserc*", "*.changeset/*"]
    not_publish: ["npm publish *", "npm unpublish *", "pnpm publish *", "yarn publish *", "yarn npm publish *",
      "bun publish *", "lerna publish *", "changeset publish *", "semantic-release *"]
  default_test: npm test
  tool:
    - {when: {pnpm-lock.yaml pnpm-workspace.yaml: ""}, run: pnpm}
    - {when: {yarn.lock .yarnrc.yml: ""}, run: yarn}
    - {when: {bun.lock bun.lockb: ""}, run: bun run}
    - {when: {package.json: '"packageManager"\s*:\s*"(?P<manager>pnpm|yarn)@'}, run: $manager}
    - {run: npm}
  test:
    # A script that only prints or exits, as `npm init` writes one, runs no tests.
    - when:
        package.json: &test_script >-
          "scripts"\s*:\s*\{(\s*"([^"\\]|\\.)*"\s*[:,])*?\s*"test"\s*:\s*"(?!(echo ([^"&;\\]|\\.)*(&& ?)?)?(exit \d|true)?")
      run: $tool test
    - {when: {pnpm-workspace.yaml: "", "**/package.json": *test_script}, run: pnpm -r test}
    - when: {package.json: '"workspaces"', .yarnrc.yml: "", "**/package.json": *test_script}
      run: yarn workspaces foreach --all run test
    - when: {package.json: '"workspaces"', bun.lock bun.lockb: "", "**/package.json": *test_script}
      run: bun run --filter '*' test
    # Also for Yarn 1, whose own command stops at a package without tests.
    - when: {package.json: '"workspaces"', "**/package.json": *test_script}
      run: npm test --workspaces --if-present
    - {when: {package.json: '"test:unit"\s*:', bun.lock bun.lockb: ""}, run: "bun run test:unit"}
    - {when: {package.json: '"test:unit"\s*:'}, run: "$tool run test:unit"}
    - {when: {"**/*.test.*": "bun:test"}, run: bun test}
  install:
    - when: {pnpm-lock.yaml: ""}
      run: npm install --global --prefix "$TOOLS" corepack && pnpm install --frozen-lockfile
    - when: {yarn.lock: ""}
      run: npm install --global --prefix "$TOOLS" corepack && yarn install --frozen-lockfile
    - when: {bun.lock bun.lockb: ""}
      run: npm install --global --prefix "$TOOLS" bun && bun install --frozen-lockfile
    - {when: {package-lock.json: ""}, run: npm ci}
    - when: {pnpm-workspace.yaml .yarnrc.yml package.json: '"packageManager"\s*:\s*"(pnpm|yarn)@|^packages:|^nodeLinker:'}
      run: npm install --global --prefix "$TOOLS" corepack && $tool install
    - {run: npm install}
  lint:
    - {run: npm run --if-present lint}

go:
  title: Go
  manifests: [go.mod, go.work]
  locks: [go.mod]
  sources: ["*.go"]
  rules:
    edit_test_setup: ["*testdata/*"]
    edit_release: ["*.goreleaser.*"]
    not_publish: ["goreleaser release *"]
  default_test: go test ./...
  test:
    # In a workspace, ./... leaves the other modules out.
    - {when: {go.work: ""}, run: "go test $(go list -m | sed 's|$|/...|')"}
    - {run: go test ./...}
  setup: |
    - name: Set up Go
      uses: actions/setup-go@v5
      with:
        go-version: stable
        cache: false
  install:
    - {run: go mod download}
  lint:
    - when: {go.mod: ""}
      run: >-
        git ls-files -z '*.go' ':!:*vendor/*' ':!:*testdata/*' ':!:*fixtures/*' ':!:*examples/*' ':!:*docs/*'
        | xargs -0 gofmt -l | { ! grep .; } && go vet ./...

rust:
  title: Rust
  manifests: [Cargo.toml]
  locks: [Cargo.lock]
  sources: ["*.rs"]
  ignore: [target/]
  rules:
    edit_tests: ["*/tests.rs"]
    edit_release: ["*Cargo.toml"]
    not_publish: ["cargo publish *"]
  default_test: cargo test
  test:
    - {when: {Cargo.toml: '^\[workspace\]'}, run: cargo test --workspace}
    - {run: cargo test}
  setup: |
    - name: Set up Rust
      shell: bash
      run: |
        if git ls-files '*Cargo.toml' | grep . && ! command -v cargo; then
          curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal -c clippy,rustfmt
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
        fi
  install:
    - {run: cargo fetch}
  lint:
    - {run: cargo fmt --all --check && cargo clippy --workspace --all-targets -- -D warnings}

java: &java
  title: Java
  manifests: [pom.xml, build.gradle, build.gradle.kts, settings.gradle, settings.gradle.kts]
  sources: ["*.java"]
  ignore: [/target/, "/*/target/", /build/, "/*/build/", .gradle/]
  rules:
    edit_tests: ["*/androidTest/*", "*/integrationTest/*", "*/commonTest/*", "*/jvmTest/*"]
    edit_release: ["*build.gradle", "*build.gradle.kts", "*gradle.properties", "*pom.xml"]
    not_publish: ["mvn deploy *", "mvn release:perform *", "gradle publish *", "gradle publishPlugins *",
      "gradle publishToMavenCentral *", "gradle publishToSonatype *"]
  default_test: mvn -B test
  nothing_to_run: [there is no POM in this directory, "mvn: not found", "mvn: command not found"]
  tool:
    - {when: {pom.xml: "", mvnw: ""}, run: ./mvnw -B}
    - {when: {pom.xml: ""}, run: mvn -B}
    - {when: {gradlew: ""}, run: ./gradlew}
    - {run: gradle}
  test:
    # One module may need another one's package, which `test` does not build.
    - {when: {pom.xml: <modules>}, run: $tool verify}
    # Kotlin Multiplatform has no task `test`.
    - {when: {"**/build.gradle.kts": 'kotlin\("multiplatform"\)|[kK]otlin[.-]?[mM]ultiplatform'}, run: $tool check}
    - {run: $tool test}
  setup: |
    - name: Set up Java
      run: |
        if git ls-files '*pom.xml' '*.gradle' '*.gradle.kts' | grep . && ! { command -v javac && command -v mvn; }; then
          apt-get update -q && apt-get install -qy default-jdk-headless maven
        fi
  setup_on_github: |
    - name: Set up Java
      uses: actions/setup-java@v4
      with:
        distribution: temurin
        java-version: 21
  lint:
    - {when: {pom.xml: spotless-maven-plugin}, run: "$tool spotless:check"}
    - {when: {gradlew: "", "build.gradle*": "spotless|checkstyle|ktlint|detekt"}, run: ./gradlew check -x test}

kotlin:
  <<: *java
  title: Kotlin
  sources: ["*.kt"]
  ignore: [/target/, "/*/target/", /build/, "/*/build/", .gradle/, .kotlin/]
  default_test: ./gradlew test
  nothing_to_run: ["gradlew: not found", "gradlew: No such file"]

dotnet:
  title: .NET
  manifests: ["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"]
  sources: ["*.cs", "*.fs", "*.vb"]
  ignore: ["**/bin/Debug/", "**/bin/Release/", obj/, TestResults/]
  rules:
    edit_tests: ["*.Tests/*", "*.Test/*", "*.UnitTests/*", "*.IntegrationTests/*", "*.Specs/*"]
    edit_test_setup: ["*.runsettings"]
    edit_release: ["*.csproj", "*.fsproj", "*.nuspec", "*Directory.Build.props"]
    not_publish: ["dotnet nuget push *", "dotnet nuget delete *", "nuget push *"]
  default_test: dotnet test
  nothing_to_run: [Specify a project or solution file, "dotnet: not found", "dotnet: command not found"]
  test:
    - when: {"*.sln *.slnx": "", global.json: '"runner"\s*:\s*"Microsoft\.Testing\.Platform"'}
      run: dotnet test --solution $file
    - when:
        "*.sln *.slnx *.csproj *.fsproj *.vbproj": ""
        "**/*proj **/*.props": '(?i)NET\.Test\.Sdk|"(xunit|nunit|mstest|tunit)'
      run: dotnet test $file
  setup: |
    - name: Set up .NET
      shell: bash
      run: |
        if git ls-files '*.csproj' '*.fsproj' '*.vbproj' | grep . && ! command -v dotnet; then
          if [ -f global.json ]; then version=(--jsonfile global.json); else version=(--channel LTS); fi
          curl --proto '=https' -sSfL https://dot.net/v1/dotnet-install.sh | bash -s -- "${version[@]}"
          echo "$HOME/.dotnet" >> "$GITHUB_PATH"
          echo "DOTNET_ROOT=$HOME/.dotnet" >> "$GITHUB_ENV"
        fi
  setup_on_github: |
    - name: Set up .NET
      if: hashFiles('global.json')
      uses: actions/setup-dotnet@v4
      with:
        global-json-file: global.json
  install:
    - {when: {"*.sln *.slnx *.csproj *.fsproj *.vbproj": ""}, run: dotnet restore $file}
  lint:
    # The analyzers run in the compiler.
    - {when: {"*.sln *.slnx *.csproj *.fsproj *.vbproj": ""}, run: dotnet build --no-restore $file}

ruby:
  title: Ruby
  manifests: [Gemfile, "*.gemspec"]
  locks: [Gemfile.lock]
  sources: ["*.rb"]
  ignore: [.bundle/, vendor/bundle/, coverage/, "*.gem"]
  rules:
    edit_tests: ["*_spec.*"]
    edit_test_setup: ["*spec/*_helper.rb", "*spec/support/*", "*spec/factories/*", "*spec/fixtures/*", "*.rspec"]
    edit_release: ["*.gemspec", "*.ruby-version"]
    not_publish: ["gem push *", "gem yank *", "rake release *"]
  default_test: bundle exec rake test
  nothing_to_run: [Could not locate Gemfile, No Rakefile found, "bundle: not found", "bundle: command not found"]
  tool:
    - {when: {Gemfile: ""}, run: bundle exec}
  test:
    - {when: {bin/rails: "", "test/*/*_test.rb": ""}, run: bin/rails test}
    - {when: {Rakefile: 'TestTask\.(new|create)\b(?![ (]*:(?!test\b))|Hoe\.spec'}, run: $tool rake test}
    - {when: {"**/*_spec.rb": "", .rspec Gemfile Gemfile.lock *.gemspec: "rspec|^--"}, run: $tool rspec}
    - {when: {Rakefile: '(^task|Task\.new)[ (]+[:"'']?(?P<task>test|spec)\b'}, run: $tool rake $task}
  setup: |
    - name: Set up Ruby
      run: |
        if git ls-files '*Gemfile' '*.gemspec' | grep . && ! command -v bundle; then
          apt-get update -q && apt-get install -qy ruby-full ruby-bundler build-essential libyaml-dev
        fi
  setup_on_github: |
    - name: Set up the project's Ruby
      if: hashFiles('.ruby-version')
      uses: ruby/setup-ruby@v1
    - name: Set up Ruby
      if: hashFiles('.ruby-version') == ''
      uses: ruby/setup-ruby@v1
      with:
        ruby-version: ruby
  install:
    - {when: {Gemfile: ""}, run: bundle install}
  lint:
    - {when: {.standard.yml: "", Gemfile Gemfile.lock *.gemspec: '\bstandard\b'}, run: $tool standardrb}
    - {when: {.rubocop.yml: "", Gemfile Gemfile.lock *.gemspec: rubocop}, run: $tool rubocop}

php:
  title: PHP
  manifests: [composer.json]
  locks: [composer.lock]
  sources: ["*.php"]
  ignore: [/vendor/, .phpunit.cache/, .phpunit.result.cache]
  rules:
    edit_tests: ["Tests/*", "*/Tests/*"]
    edit_test_setup: ["*phpunit.xml*", "*phpunit.dist.xml"]
    edit_release: ["*composer.json"]
  packed_by_git_archive: true
  default_test: vendor/bin/phpunit
  nothing_to_run: ["phpunit: not found", "phpunit: No such file"]
  test:
    - {when: {composer.json: '"scripts"\s*:[\s\S]*?"(?P<script>tests?)"\s*:'}, run: composer $script}
    - {when: {artisan: "", "phpunit.xml*": ""}, run: php artisan test}
    - {when: {composer.json: '"pestphp/pest"'}, run: vendor/bin/pest}
    - {when: {bin/phpunit: ""}, run: php bin/phpunit}
    - {when: {composer.json: '"symfony/phpunit-bridge"(?![\s\S]*"phpunit/phpunit")', "phpunit*.xml*": ""}, run: vendor/bin/simple-phpunit}
    - {when: {"phpunit*.xml*": ""}, run: vendor/bin/phpunit}
    - {when: {composer.json: '"phpunit/phpunit"', "tests/*.php": ""}, run: vendor/bin/phpunit tests}
  setup: |
    - name: Set up PHP
      run: |
        if git ls-files '*composer.json' | grep . && ! command -v composer; then
          apt-get update -q && apt-get install -qy composer php-curl php-mbstring php-sqlite3 php-xml
        fi
  install:
    - {run: composer install --no-interaction --no-progress}
  lint:
    - {when: {composer.json: '"scripts"\s*:[\s\S]*?"lint"\s*:'}, run: composer lint}
    - {when: {"phpstan*.neon*": "", composer.json: "phpstan/phpstan|larastan"}, run: vendor/bin/phpstan analyse}
    - {when: {"phpcs.xml* .phpcs.xml*": "", composer.json: php_codesniffer}, run: vendor/bin/phpcs}

# A `test` target in the top folder is the owner's own word, so it goes before what the stacks above would run.
other:
  title: Other
  manifests: [Makefile, GNUmakefile, makefile, justfile, Justfile, .justfile]
  sources: ["*Makefile", "*justfile"]
  default_test: make test
  test:
    - {when: {Makefile GNUmakefile makefile: '^([\w.-]+ +)*(?P<target>tests?)( +[\w.-]+)* *:(?!:?=)'}, run: make $target}
    - {when: {justfile Justfile .justfile: '^@?test( +([*][\w$]+|[\w$+]+=\S+))* *:(?!=)'}, run: just test}
  install:
    - {when: {justfile Justfile .justfile: ""}, run: command -v just || npm install --global --prefix "$TOOLS" rust-just}
  lint:
    - {when: {Makefile GNUmakefile makefile: '^lint\s*:'}, run: make lint}
    - {when: {justfile Justfile .justfile: '^@?lint\s*:'}, run: just lint}
