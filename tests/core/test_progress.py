import logging

from mmxgraph.core.utils.progress import show_progress

logger = logging.getLogger("mmxgraph.example")


def test_show_progress_prints_info_records_only_inside_block(capsys):
    logger.info("before")
    with show_progress():
        logger.debug("detail")
        logger.info("step %d", 1)
    logger.info("after")
    assert capsys.readouterr().err == "step 1\n"


def test_show_progress_when_nested_follows_innermost_block(capsys):
    with show_progress():
        with show_progress():
            logger.info("once")
        with show_progress(enabled=False):
            logger.info("never")
        logger.info("outer")
    assert capsys.readouterr().err == "once\nouter\n"


def test_show_progress_restores_logger_level(caplog):
    caplog.set_level(logging.ERROR, "mmxgraph")
    with show_progress():
        pass
    assert logger.getEffectiveLevel() == logging.ERROR


def test_show_progress_keeps_debug_level_without_printing_debug_records(caplog, capsys):
    caplog.set_level(logging.DEBUG, "mmxgraph")
    with show_progress():
        logger.debug("detail")
    assert caplog.messages == ["detail"]
    assert capsys.readouterr().err == ""
