from mammoqc_cli.main import run

run()
