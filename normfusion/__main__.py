from normfusion.cli import main

main(prog_name="normfusion")
