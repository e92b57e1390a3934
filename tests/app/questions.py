"""Stubs for the window's modal dialogs."""

from PySide6.QtWidgets import QInputDialog, QMessageBox


def stub_message_boxes(user, *answers):
    """Click `answers` in the next message boxes (`None`: the default). Returns their texts."""
    questions, remaining_answers = [], list(answers)

    def click_answer(box):
        questions.append(box.text())
        answer = remaining_answers.pop(0)
        button = box.defaultButton()
        if answer is not None:
            (button,) = (button for button in box.buttons() if button.text() == answer)
        button.click()

    user.monkeypatch.setattr(QMessageBox, "exec", click_answer)
    return questions


def stub_text_dialog(user, answer):
    """Enter `answer` in the next text dialogs. Returns their (title, initial text) pairs."""
    prompts = []

    def get_text(parent, title, label, text=""):
        prompts.append((title, text))
        return answer, True

    user.monkeypatch.setattr(QInputDialog, "getText", get_text)
    return prompts
