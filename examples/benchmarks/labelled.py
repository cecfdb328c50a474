"""Two halves of labelled tables for the clustering. Labels are those of each table's authors."""

from tables import DEVELOPMENT, HELD_ASIDE, loaders

# Variants of the summary were compared on both halves.
EASIER = (DEVELOPMENT | HELD_ASIDE) | loaders(
    kilns=("heplots::Pottery2", "Al:Ba", "Region"),
    skulls=("heplots::Skulls", "mb:nh", "epoch"),
    mpg=("ggplot2::mpg", "displ cyl cty hwy", "drv"),
    nations=("carData::UN", "fertility:infantMortality", "group"),
    frogs=("DAAG::frogs", "altitude:meanmax", "pres.abs"),
    two_classes=("modeldata::two_class_dat", "A B", "Class"),
    melanoma=("MASS::Melanoma", "time age year thickness", "status"),
    mtcars=("datasets::mtcars", "mpg disp hp drat wt qsec", "cyl"),
)

# The classes of these overlap more.
HARDER = loaders(
    cats=("MASS::cats", "Bwt Hwt", "Sex"),
    painters=("MASS::painters", "Composition:Expression", "School"),
    students=("MASS::survey", "Wr.Hnd NW.Hnd Pulse Height Age", "Sex"),
    cabbages=("MASS::cabbages", "HeadWt VitC", "Cult"),
    possums=("DAAG::possum", "hdlngth:belly", "Pop"),
    cuckoos=("DAAG::cuckoos", "length breadth", "species"),
    leaf_shapes=("DAAG::leafshape", "bladelen petiole bladewid", "arch"),
    spam=("DAAG::spam7", "crl.tot:make", "yesno"),
    dengue=("DAAG::dengue", "humid:trees90", "NoYes"),
    weights=("carData::Davis", "weight:repht", "sex"),
    jobs=("carData::Duncan", "income:prestige", "type"),
    infants=("carData::Leinhardt", "income infant", "region"),
    autos=("ISLR::Auto", "mpg:acceleration", "origin"),
    colleges=("ISLR::College", "Apps:Grad.Rate", "Private"),
    jays=("Stat2Data::BlueJays", "BillDepth:Skull", "KnownSex"),
    cells=("modeldata::cells", "angle_ch_1:width_ch_1", "class"),
    toxicity=("modeldata::steroidogenic_toxicity", "cyp_11a1:cortisol", "class"),
    tissues=("dslabs::tissue_gene_expression", "x.MAML1:x.GSAP", "y"),
    cognition=("heplots::NeuroCog", "Speed:SocialCog", "Dx"),
    heads=("heplots::FootHead", "width:jaw", "group"),
    water=("HSAUR::water", "mortality hardness", "location"),
    snacks=("openintro::starbucks", "calories:protein", "type"),
    urine=("boot::urine", "gravity:calc", "r"),
    kyphosis=("rpart::kyphosis", "Age:Start", "Kyphosis"),
    counties=("ggplot2::midwest", "popdensity percwhite perchsd percollege percprof", "inmetro"),
    weather=("mosaicData::Weather", "high_temp:high_wind", "city"),
)
