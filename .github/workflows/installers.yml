name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The .deb needs a C library at least as new as that of the system that built it.
        os: [ubuntu-24.04, windows-2025, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      CAN_SIGN: ${{ secrets.MACOS_CERTIFICATE != '' }}
      CAN_NOTARISE: ${{ secrets.APPLE_APP_PASSWORD != '' }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install uv

      - name: Install Qt's libraries and a virtual screen
        if: runner.os == 'Linux'
        run: |
          ./run --version
          sudo apt-get install -y xvfb xauth

      - name: Install NSIS
        if: runner.os == 'Windows'
        run: |
          choco install nsis --yes --no-progress
          Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"

      - name: Unlock the signing certificate
        if: runner.os == 'macOS' && env.CAN_SIGN == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          IDENTITY: ${{ secrets.MACOS_SIGN_IDENTITY }}
        run: |
          keychain="$RUNNER_TEMP/signing.keychain-db"
          echo "$CERTIFICATE" | base64 --decode > "$RUNNER_TEMP/certificate.p12"
          security create-keychain -p "$PASSWORD" "$keychain"
          security set-keychain-settings -lut 7200 "$keychain"
          security unlock-keychain -p "$PASSWORD" "$keychain"
          security import "$RUNNER_TEMP/certificate.p12" -P "$PASSWORD" -A -k "$keychain"
          security set-key-partition-list -S apple-tool:,apple: -k "$PASSWORD" "$keychain"
          security list-keychains -d user -s "$keychain" login.keychain-db
          echo "MORPHO_SIGN_IDENTITY=$IDENTITY" >> "$GITHUB_ENV"

      - name: Store the notary's credentials
        if: runner.os == 'macOS' && env.CAN_SIGN == 'true' && env.CAN_NOTARISE == 'true'
        env:
          APPLE_ID: ${{ secrets.APPLE_ID }}
          TEAM: ${{ secrets.APPLE_TEAM_ID }}
          PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: |
          xcrun notarytool store-credentials morpho \
            --apple-id "$APPLE_ID" --team-id "$TEAM" --password "$PASSWORD"
          echo "MORPHO_NOTARY_PROFILE=morpho" >> "$GITHUB_ENV"

      - name: Freeze, self-test and pack
        run: uv run --frozen packaging/make_installer.py

      - name: Install the .deb and test it
        if: runner.os == 'Linux'
        run: |
          sudo apt-get install -y ./dist/*.deb
          xvfb-run -a -s "-screen 0 1366x768x24" morpho self-test reconstruct compare dimorphism

      - name: Install the Windows program and test it
        if: runner.os == 'Windows'
        run: |
          Start-Process (Get-Item dist\*-setup.exe).FullName /S -Wait
          & "$env:LOCALAPPDATA\Programs\Morpho Workbench\morpho.exe" `
            self-test reconstruct compare dimorphism | Out-Default
          exit $LASTEXITCODE

      - name: Mount the disk image and test it
        if: runner.os == 'macOS'
        run: |
          hdiutil attach dist/*.dmg -nobrowse -mountpoint "$RUNNER_TEMP/image"
          "$RUNNER_TEMP/image/Morpho Workbench.app/Contents/MacOS/morpho" \
            self-test reconstruct compare dimorphism

      - uses: actions/upload-artifact@v7
        with:
          name: installer-${{ runner.os }}
          path: dist/*
          compression-level: 0
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: self-test-${{ runner.os }}
          path: build/*/self-test
