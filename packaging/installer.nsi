; A per-user installer. windows.py defines NAME, VERSION, TARGET, ICON, PROGRAM, KILOBYTES and OUT.
Target ${TARGET}
SetCompressor lzma
SetCompressorDictSize 32
RequestExecutionLevel user
ManifestDPIAware true

!include LogicLib.nsh
!include MUI2.nsh

!define CLASSES "Software\Classes"
!define PROJECT_TYPE "MorphoWorkbench.Project"
!define APP_PATH "Software\Microsoft\Windows\CurrentVersion\App Paths\morpho.exe"
!define LISTING "Software\Microsoft\Windows\CurrentVersion\Uninstall\MorphoWorkbench"

Name "${NAME}"
OutFile "${OUT}"
BrandingText "${NAME} ${VERSION}"
InstallDir "$LOCALAPPDATA\Programs\${NAME}"
InstallDirRegKey HKCU "${LISTING}" InstallLocation

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_WELCOMEPAGE_TEXT "This installs ${NAME} ${VERSION} for you alone, so it needs no \
administrator.$\r$\n$\r$\nIt replaces any earlier version. Your projects and settings stay as they are."
!define MUI_FINISHPAGE_RUN "$INSTDIR\morpho.exe"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "This removes ${NAME}. Your projects and data stay where they are."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Never the whole folder: someone may have saved a project in it.
!macro RemoveProgram
  ${DoWhile} ${FileExists} "$INSTDIR\morpho.exe"
    Delete "$INSTDIR\morpho.exe"
    ${If} ${FileExists} "$INSTDIR\morpho.exe"
      MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION \
        "${NAME} is running. Save your work, close it, and press Retry." /SD IDCANCEL IDRETRY +2
      Abort
    ${EndIf}
  ${Loop}
  RMDir /r "$INSTDIR\morpho-files"
!macroend

!macro RefreshFileTypes
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section
  ; An older version's leftovers would be found as tasks and commands.
  !insertmacro RemoveProgram
  SetOutPath "$INSTDIR"
  File /r "${PROGRAM}"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  SetOutPath "$DOCUMENTS"
  CreateShortcut "$SMPROGRAMS\${NAME}.lnk" "$INSTDIR\morpho.exe"

  WriteRegStr HKCU "${CLASSES}\.morpho" "" "${PROJECT_TYPE}"
  WriteRegStr HKCU "${CLASSES}\${PROJECT_TYPE}" "" "${NAME} project"
  WriteRegStr HKCU "${CLASSES}\${PROJECT_TYPE}\DefaultIcon" "" "$INSTDIR\morpho.exe,0"
  WriteRegStr HKCU "${CLASSES}\${PROJECT_TYPE}\shell\open" FriendlyAppName "${NAME}"
  WriteRegStr HKCU "${CLASSES}\${PROJECT_TYPE}\shell\open\command" "" '"$INSTDIR\morpho.exe" "%1"'
  WriteRegStr HKCU "${APP_PATH}" "" "$INSTDIR\morpho.exe"
  !insertmacro RefreshFileTypes

  WriteRegStr HKCU "${LISTING}" DisplayName "${NAME}"
  WriteRegStr HKCU "${LISTING}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTING}" DisplayIcon "$INSTDIR\morpho.exe"
  WriteRegStr HKCU "${LISTING}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${LISTING}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${LISTING}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${LISTING}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${LISTING}" NoModify 1
  WriteRegDWORD HKCU "${LISTING}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro RemoveProgram
  Delete "$INSTDIR\ucrtbase.dll"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\${NAME}.lnk"
  ; The folder above it holds recovered work, and stays.
  RMDir /r "$LOCALAPPDATA\${NAME}\Cache"

  ReadRegStr $0 HKCU "${CLASSES}\.morpho" ""
  ${If} $0 == "${PROJECT_TYPE}"
    DeleteRegKey HKCU "${CLASSES}\.morpho"
  ${EndIf}
  DeleteRegKey HKCU "${CLASSES}\${PROJECT_TYPE}"
  DeleteRegKey HKCU "${APP_PATH}"
  DeleteRegKey HKCU "${LISTING}"
  !insertmacro RefreshFileTypes
SectionEnd
